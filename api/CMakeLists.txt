rehearse_folder(USES exec formats report)
