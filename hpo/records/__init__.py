"""The plain values that a study is made of: its settings, and the segments and trials of its runs."""
