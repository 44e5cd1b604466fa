"""The completion-aware H2O+ controller of Zhang, Zhang and Zheng (arXiv:2609.39868)."""
