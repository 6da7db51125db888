"""Opens addresses that robots.txt closes through the API that their site offers to programs. One file to a site."""
