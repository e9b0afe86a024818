"""What every layer needs: checks, parameters, threads, arithmetic and links."""
