"""The experiments of Wang, Tzeng and Proutiere (2021), run again."""
