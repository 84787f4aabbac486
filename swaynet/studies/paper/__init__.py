"""The experiments of Li, Yau and Wai (2022), each with its claims."""
