"""The paper that each architecture comes from."""

from mnobench.citations import MDNP, WS, Citation

_DEEPONET = Citation(
    key="lu2021learning",
    authors="Lu Lu, Pengzhan Jin, Guofei Pang, Zhongqiang Zhang, George Em Karniadakis",
    title="Learning nonlinear operators via DeepONet based on the universal approximation "
    "theorem of operators",
    venue="Nature Machine Intelligence 3(3)",
    year=2021,
)
CITATIONS = {
    "separable": WS,
    "koopman": MDNP,
    "sketched-kernel": MDNP,
    "deep-vvrkhs": MDNP,
    "deeponet": _DEEPONET,
    "deeponet-blind": _DEEPONET,
    "mno": Citation(
        key="weihs2025deep",
        authors="Adrien Weihs, Jingmin Sun, Zecheng Zhang, Hayden Schaeffer",
        title="A Deep Learning Framework for Multi-Operator Learning: Architectures and "
        "Approximation Theory",
        venue="arXiv:2510.25379",
        year=2025,
    ),
    "mionet": Citation(
        key="jin2022mionet",
        authors="Pengzhan Jin, Shuai Meng, Lu Lu",
        title="MIONet: Learning multiple-input operators via tensor product",
        venue="SIAM Journal on Scientific Computing 44(6)",
        year=2022,
    ),
    "prose": Citation(
        key="liu2024prose",
        authors="Yuxuan Liu, Zecheng Zhang, Hayden Schaeffer",
        title="PROSE: Predicting multiple operators and symbolic expressions using multimodal "
        "transformers",
        venue="Neural Networks 180",
        year=2024,
    ),
    "fno": Citation(
        key="li2021fourier",
        authors="Zongyi Li, Nikola Kovachki, Kamyar Azizzadenesheli, Burigede Liu, Kaushik "
        "Bhattacharya, Andrew Stuart, Anima Anandkumar",
        title="Fourier neural operator for parametric partial differential equations",
        venue="International Conference on Learning Representations",
        year=2021,
    ),
    "gino": Citation(
        key="li2023geometry",
        authors="Z. Li, N. Kovachki, C. Choy, B. Li, J. Kossaifi, S. Otta, M. Nabian, M. Stadler, "
        "C. Hundt, K. Azizzadenesheli, A. Anandkumar",
        title="Geometry-Informed Neural Operator for Large-Scale 3D PDEs",
        venue="Advances in Neural Information Processing Systems",
        year=2023,
    ),
    "resnet": Citation(
        key="he2016deep",
        authors="Kaiming He, Xiangyu Zhang, Shaoqing Ren, Jian Sun",
        title="Deep Residual Learning for Image Recognition",
        venue="IEEE Conference on Computer Vision and Pattern Recognition",
        year=2016,
    ),
    "unet": Citation(
        key="ronneberger2015u",
        authors="Olaf Ronneberger, Philipp Fischer, Thomas Brox",
        title="U-Net: Convolutional Networks for Biomedical Image Segmentation",
        venue="Medical Image Computing and Computer-Assisted Intervention",
        year=2015,
    ),
    "transolver": Citation(
        key="wu2024transolver",
        authors="Haixu Wu, Huakun Luo, Haowen Wang, Jianmin Wang, Mingsheng Long",
        title="Transolver: A Fast Transformer Solver for PDEs on General Geometries",
        venue="International Conference on Machine Learning",
        year=2024,
    ),
    "linear-no": Citation(
        key="hu2026transolver",
        authors="Wenjie Hu, Sidun Liu, Peng Qiao, Zhenglun Sun, Yong Dou",
        title="Transolver is a Linear Transformer: Revisiting Physics-Attention through the Lens "
        "of Linear Attention",
        venue="AAAI Conference on Artificial Intelligence",
        year=2026,
    ),
    "ffno": Citation(
        key="tran2023factorized",
        authors="Alasdair Tran, Alexander Mathews, Lexing Xie, Cheng Soon Ong",
        title="Factorized Fourier Neural Operators",
        venue="International Conference on Learning Representations",
        year=2023,
    ),
    "pca-net": Citation(
        key="bhattacharya2021model",
        authors="Kaushik Bhattacharya, Bamdad Hosseini, Nikola B. Kovachki, Andrew M. Stuart",
        title="Model reduction and neural networks for parametric PDEs",
        venue="The SMAI Journal of Computational Mathematics 7",
        year=2021,
    ),
}
