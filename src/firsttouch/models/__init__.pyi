from .fitted import FittedFilter as FittedFilter
from .labeler import MetaLabeler as MetaLabeler
from .network import Network as Network
