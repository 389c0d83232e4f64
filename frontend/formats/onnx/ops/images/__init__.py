"""Ops on images, whose axes are the batch, the channels, and any number of spatial ones."""

from . import convolution as convolution
from . import detection as detection
from . import pooling as pooling
from . import resize as resize
from . import sampling as sampling
