"""How each kind of model is trained. `base.py` has what they all implement."""
