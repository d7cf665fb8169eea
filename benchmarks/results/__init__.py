"""What a dollar buys on the two examples and on a sample of AlgoTune, beside the published figures."""
