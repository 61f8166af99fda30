"""What the network saw: sightings, the individuals behind them, their counts, and alerts."""
