from scheduler_site.cli import main

main()
