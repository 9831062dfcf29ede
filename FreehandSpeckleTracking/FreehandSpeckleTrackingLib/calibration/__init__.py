"""What a probe's decorrelation means in millimetres, and how that is learnt."""
