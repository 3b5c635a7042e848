"""Speed against peer libraries, at equal work on the same cores. See docs/method/speed.md."""
