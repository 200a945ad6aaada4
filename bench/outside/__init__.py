r"""A benchmark on simulators that other people wrote, each with an engineer's rule of thumb.

    pip install optuna cmaes torch matplotlib pandas networkx tqdm pyyaml \
        casadi==3.8.2 pygame-ce loguru
    pip install --no-deps or-gym-inventory==1.0.0 pcgym==0.1.8 mo-gymnasium==1.3.3 \
        aquacrop==3.1.2 gym-industrial==0.0.1 decisionrl==0.4.0 anesthesim==0.1.0 \
        lettuce-greenhouse-gym==0.1.3 bauwerk==0.3.2 gym-fishing==0.1.0 gym-invmgmt==0.2.1

    python -m bench.outside.run --half test --methods tune tpe gp
    python -m bench.outside.figure docs/images/tuning.png
    python -m bench.outside.references          # remakes references.json

The dynamics and rewards are the packages' own. The variables observed, the rules and the settings
are ours. A *share* is 0 for the rule as it stands, and 1 for the rule tuned on thousands of
episodes. Defaults are chosen on the tuning half alone.
"""

from . import test_half, tuning_half

HALVES = {"tuning": tuning_half.TASKS, "test": test_half.TASKS}
TASKS = tuning_half.TASKS | test_half.TASKS
