"""The rules for ONNX's ops, by family. An op with none may be a function in the specification."""

from . import casts as casts
from . import control as control
from . import creation as creation
from . import elementwise as elementwise
from . import images as images
from . import indexing as indexing
from . import linalg as linalg
from . import normalization as normalization
from . import quantization as quantization
from . import recurrent as recurrent
from . import reductions as reductions
from . import sequences as sequences
from . import shapes as shapes
from . import signals as signals
