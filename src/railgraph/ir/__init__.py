"""The intermediate representation that every surface lowers to, its verifier and its printers."""
