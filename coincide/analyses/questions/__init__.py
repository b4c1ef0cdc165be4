"""The questions that follow the minimum error, each answered from one study by `auto`."""
