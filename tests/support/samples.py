"""Small layouts whose every cell has room for its text."""

MMA = (
    "tensor<16x16xf32, #ttg.nvidia_mma<{versionMajor = 2, versionMinor = 0, "
    "warpsPerCTA = [1, 2], instrShape = [16, 8]}>>"
)
BLOCKED = (
    "#ttg.blocked<{sizePerThread = [1, 4], threadsPerWarp = [8, 4], warpsPerCTA = [2, 1], "
    "order = [1, 0]}>"
)
REPLICATED = f"tensor<4x16xf16, {BLOCKED}>"
CUBE = (
    "tensor<4x8x8xf16, #ttg.blocked<{sizePerThread = [1, 1, 2], threadsPerWarp = [2, 4, 4], "
    "warpsPerCTA = [2, 2, 1], order = [2, 1, 0]}>>"
)
SWIZZLE = "Sw<2,2,2> o (8,16):(16,1)"
CK_DEFINES = {"Problem::kM": 64, "Problem::kK": 32, "sizeof(Problem::ADataType)": 2}
MARKUP = "</script><b>x"

# A link in the format of release 0.1. Never change it: every later release must open it.
VERSION_1 = (
    "#v1.eJx9UtGK2zAQ_BWjvvRABNtpj5y5Hhz30pdCoX0zpijyJlFPlowkxykh_95ZJbm0UArGtmZ3Z2dndRRKJ7Mn0VRS"
    "pB0N-BO9Cq8CR7WOommPIplkGX_xbmONThzz3gJZK_cacYx-ChopyKVDQuD9spbL-q7hb3WHDD8m413klD79Gplus6zF"
    "6SQvJAgorSnGLMW4mMKkuSafN-ZAvWiAEUpukp61nobJquTDTdXe0PwvUYlc9OGxuj_gQXdZvEtpu3B70xv1YxjU43FP"
    "IaLnF_XTh-JTgZQrYlxGSlnMKozxK4WX788A2koWdSeLrPjbTo2UwXtZrLrT05PAgKwnDzgo4_i7M31P-a9clJeppBit"
    "wvxntMpG-RlJrejNUIlOwp_g2Z-MlIysrdfsXduxkRHLuRKwSDgH1Ko12RttC8CR6BDRaqCg_uyoycLAZSlF8LNoVshh"
    "R1eZnSxdFoI7MYKEveZCealrH2T1oeP1_B3FYHlYcLLWtpSwp-q6zJ6R6g25TfS29NZN1kp-sQdxhIrzZGt_QLSUtVzJ"
    "h9x33lEgJjw7hEjNpIEGz3c8G43zaJxj5v-Pgf5k-2zPZ6Rk23hNylJKfPmi2hCqgnJbuqZBTrn4yNVbNQLcKBtxZU_d"
    "6Tf2cRGv"
)
