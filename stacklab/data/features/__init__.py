"""The function of --features, which runs on all rows together before they are typed and split."""
