from kubectl_lws.cli.main import main

main()
