"""The player: all that it shows is worked out here, and its scripts only draw that."""
