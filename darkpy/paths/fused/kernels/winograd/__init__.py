"""3x3 convolution with fewer multiplications, by Winograd's method."""
