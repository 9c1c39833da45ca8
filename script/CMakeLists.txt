rehearse_folder(USES base)
