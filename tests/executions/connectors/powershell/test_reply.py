from executions.connectors.powershell.reply import FrameReader, Reply


def test_frames_are_found_among_other_text_however_the_stream_is_cut():
    stream = b"stray text\ntag Output w6k=\r\nother Output eA==\nxtag Output eA==\ntag Done \n"

    for size in (1, 3, len(stream)):
        reader = FrameReader("tag")
        frames = [
            frame for at in range(0, len(stream), size) for frame in reader.feed(stream[at : at + size])
        ]

        assert frames == [("Output", "é"), ("Done", "")]


def test_a_damaged_frame_fails_the_script():
    reply = Reply(100)

    for frame in FrameReader("tag").feed(b"tag Output eA stray text ==\n"):
        reply.take(*frame)

    assert reply.failed
    assert "damaged" in reply.error
