install_man('man/gyre-cluster.1', 'man/gyre-server.1', 'man/gyre-tune.1')
install_data('systemd/gyre@.service', 'systemd/gyre-tune.service', install_dir: 'lib/systemd/system')
install_data('systemd/sysusers.conf', rename: 'gyre.conf', install_dir: 'lib/sysusers.d')
install_data('systemd/tmpfiles.conf', rename: 'gyre.conf', install_dir: 'lib/tmpfiles.d')

documents = get_option('datadir') / 'doc/gyre'
install_data('../tuning/gyre.conf', install_dir: documents / 'examples')
install_subdir('../docs', install_dir: documents, strip_directory: true, exclude_directories: 'examples')
