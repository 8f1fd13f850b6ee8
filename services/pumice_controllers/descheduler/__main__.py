from pumice.runtime.startup import quick_imports


def run() -> None:
    with quick_imports():
        from pumice_controllers.descheduler.main import main
    main()


if __name__ == "__main__":
    run()
