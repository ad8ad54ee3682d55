configure_file(input: 'list-stop-words', output: 'stop_words.inc', capture: true, command: ['perl', '@INPUT@'])
