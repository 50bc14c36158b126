"""From settings to out-of-sample scores, one step a function: data, plan, candidates, examples, scores."""

from firsttouch.walkforward.candidates import Candidates, find_candidates
from firsttouch.walkforward.examples import Examples, gather_examples
from firsttouch.walkforward.inputs import Data, load_data
from firsttouch.walkforward.plan import Plan, make_plan
from firsttouch.walkforward.scores import Probe, Scores
from firsttouch.walkforward.scoring import WalkForwardRun, walk_forward

__all__ = [
    "Candidates",
    "Data",
    "Examples",
    "Plan",
    "Probe",
    "Scores",
    "WalkForwardRun",
    "find_candidates",
    "gather_examples",
    "load_data",
    "make_plan",
    "walk_forward",
]
