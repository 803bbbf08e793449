from bowtie.cli import main

main()
