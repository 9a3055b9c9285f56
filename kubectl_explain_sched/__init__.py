"""Why a pod is Pending, was never created, or died.

The command line and its JSON are the interface; the modules below this one are private.
"""

__version__ = "0.1.0"
