rehearse_folder(USES sim)
