"""The features of IBSI-1 (Zwanenburg et al. 2020). docs/ibsi-features.md has each formula and code."""
