"""Known cases: the bundle's and the site's own, and a finding's neighbours among them."""
