"""Predict which barrier comes first, with weights and purged folds: python examples/three_classes.py [BARS]"""

import sys

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import cross_val_score

import firsttouch as ft

bars = ft.read_bars(sys.argv[1:]) if sys.argv[1:] else ft.simulate(10, 1500, edge=0.1)
width = 3 * ft.volatility(bars)
trades = ft.triple_barrier(bars, profit=width, stop=width, horizon=10)

# Labels are +1 (profit), -1 (stop) and 0 (time). Open trades, and those in the warm-up, have none.
labelled = trades["label"].is_not_null()
trades, features = trades.filter(labelled), ft.standard_features(bars).filter(labelled)

scores = cross_val_score(
    HistGradientBoostingClassifier(max_depth=3, max_iter=30, early_stopping=False),
    features.to_numpy(),
    trades["label"].to_numpy(),
    cv=ft.PurgedKFold(trades, n_splits=5, embargo=5),
    params={"sample_weight": ft.sample_weights(trades, method="uniqueness").to_numpy()},
    scoring="balanced_accuracy",
)
print(f"Balanced accuracy {np.mean(scores):.3f} ± {np.std(scores):.3f}; guessing gives 0.333.")
