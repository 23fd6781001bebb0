"""Importing this loads what `writer` needs, so that processes forked afterwards start at once."""

import numpy as np
import pymetis  # noqa: F401

from gstar.model.folding import united
from gstar.model.versions import Versions

united(Versions.of(np.zeros(1, np.int32)))
