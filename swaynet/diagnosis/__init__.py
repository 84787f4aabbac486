"""Why a run went wrong (`explain`), and how a scenario will go (`check`)."""
