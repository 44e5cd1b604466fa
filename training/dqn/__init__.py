"""The shared DQN of Dong and Gayah (arXiv:2608.10207)."""
