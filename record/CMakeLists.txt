rehearse_folder(USES report)
