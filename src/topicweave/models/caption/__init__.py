"""Models of captioned images (Blei and Jordan 2003): Corr-LDA, GM-LDA and the Gaussian-multinomial mixture."""
