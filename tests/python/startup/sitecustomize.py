"""Every Python that a test starts runs this.

Such a process is short, and would spend almost half of its time searching PyTorch's objects for cycles.
"""

import atexit
import gc

gc.set_threshold(200_000)
atexit.register(gc.freeze)
