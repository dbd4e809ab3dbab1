"""Running one network in several ways, and judging whether the answers agree."""
