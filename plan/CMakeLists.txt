rehearse_folder(USES graph)
