"""The correction for labels whose chance of arriving depends on the prediction.

Where inspectors look mostly at what was flagged, the labelled pairs overstate recall. The
predictions are cut into bands of about equal coverage (the share that has a label), and each
labelled pair is weighted by 1 / the coverage of its band.
"""

from .axes import bands, top_classes
from .blanking import blanked
from .correction import Correction
from .segmentation import Band

__all__ = ["Band", "Correction", "bands", "blanked", "top_classes"]
