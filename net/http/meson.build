# The page's bytes, as an array's initialiser.
configure_file(input: 'page.html', output: 'page.inc', capture: true,
               command: ['sh', '-c', 'od -An -v -tu1 "$0" | sed "s/[0-9][0-9]*/&,/g"', '@INPUT@'])
