import numpy as np
import pytest

from firsttouch.models.encoder import Encoder
from firsttouch.models.preparation import Preparation


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("rows", [slice(None), slice(10, 30), np.array([41, 3, 3, 17])])
def test_a_sided_models_inputs_are_the_features_the_side_and_their_products(seed, rows):
    random = np.random.default_rng(seed)
    values, side = random.normal(size=(50, 6)).astype(np.float32), random.choice(np.float32([-1, 1]), 50)
    values[random.random(values.shape) < 0.1] = np.nan
    directional = random.random(6) < 0.5
    plain = np.column_stack([values, side, values[:, directional] * side[:, None]])
    preparation = Preparation.learn(plain, None, known_only=False)
    prepared = Encoder(preparation, directional, sided=True).prepare(values, side, rows)
    np.testing.assert_array_equal(prepared, preparation.apply(plain[rows]))
