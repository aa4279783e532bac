"""Identifiers and sizes that stored image models depend on. Importing them does not require the ``images`` extra."""

#: Model files store these identifiers, so any change to a feature extractor's output requires a new one.
REGION_FEATURE_VERSION, PATCH_FEATURE_VERSION = "slic-lab-1", "gradient-patches-1"
DECISION_RULES = ("discriminative", "generative")
MAX_REGIONS, PATCH_DESCRIPTOR_SIZE = 200, 128
