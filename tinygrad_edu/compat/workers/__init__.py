"""A spawned worker starts a fresh Python, but inherits `sys.path`. The runner puts this folder
there, so that the worker's first `import torch` or `import torchvision` brings the stand-in too.
"""
