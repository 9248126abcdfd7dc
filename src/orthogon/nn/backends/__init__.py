"""The operators under the layers, each in its native, plain-torch and Triton forms."""
