def run() -> None:
    from pumice_controllers.lldp.collector import main

    main()


if __name__ == "__main__":
    run()
