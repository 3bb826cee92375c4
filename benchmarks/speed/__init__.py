"""How long lusnode takes, beside the published prototype and beside each stage's floor."""

import os

os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")  # as in the node, for the stages timed here
