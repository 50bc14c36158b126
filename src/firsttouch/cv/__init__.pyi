from .combinatorial import CombinatorialPurgedCV as CombinatorialPurgedCV
from .splitters import PurgedKFold as PurgedKFold
from .splitters import WalkForward as WalkForward
