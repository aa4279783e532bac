"""Reading image files and extracting the features of the image models. Decoding requires the ``images`` extra."""
