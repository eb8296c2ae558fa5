from triggers.watching.source import Event, PollingSource

visitors = []
dusted = []


class DoorBellSource(PollingSource):
    def configure(self, published):
        self.door = published.config.door_name

    def poll(self):
        while visitors:
            name = visitors.pop()
            self.report.fire(Event(f"{self.door} {name}", {"visitor": name}), cursor=None)

    def pause(self):
        self.stopping.wait(0.02)


def dust():
    dusted.append(True)
