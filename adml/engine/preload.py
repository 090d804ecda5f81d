"""The fork server imports this, so that workers start at once and share the libraries' memory."""

import gc
import signal
from importlib import import_module

from adml.process import collect_less

signal.signal(signal.SIGINT, signal.SIG_IGN)  # the driver handles Ctrl-C
collect_less()
import_module("adml.engine.jobs")
import_module("adml.methods.graph_fusion.classifier")
gc.freeze()  # a collection would touch, and so copy, every shared object
