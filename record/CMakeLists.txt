rehearse_folder(USES checker)
