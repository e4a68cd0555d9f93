"""The references that `report --methods` cites for the shipped components."""

import re
from dataclasses import dataclass

from mnobench.results.text import latex


@dataclass(frozen=True)
class Work:
    key: str
    authors: str
    """Separated by commas. A surname of several words stands in braces, as in BibTeX."""
    title: str
    venue: str = ""
    year: int | None = None

    def __str__(self) -> str:
        where = ", ".join(filter(None, [self.venue, str(self.year or "")]))
        authors = re.sub("[{}]", "", self.authors)
        return ". ".join(filter(None, [authors, self.title, where])) + "."

    @property
    def bibtex(self) -> str:
        # BibTeX counts bytes, and takes a command as one letter only if braces surround it.
        authors = re.sub(r"[^ -~]", lambda letter: f"{{{latex(letter[0])}}}", self.authors)
        fields = {
            "author": authors.replace(", ", " and "),
            "title": f"{{{latex(self.title)}}}",
            "howpublished": latex(self.venue),
            "year": self.year,
        }
        lines = (f"  {name} = {{{value}}}," for name, value in fields.items() if value)
        return "\n".join([f"@misc{{{self.key},", *lines, "}"])


_WS = Work(
    "weihs-generalization",
    "Adrien Weihs, Hayden Schaeffer",
    "Generalization Bounds and Statistical Guarantees for Multi-Task and Multiple Operator "
    "Learning with MNO Networks",
)
_MDNP = Work(
    "mohammadigohari-operator",
    "Mahdi Mohammadigohari, Giuseppe {Di Fatta}, Giuseppe Nicosia, Panos M. Pardalos",
    "Operator-Based Generalization Bound for Deep Learning: Insights on Multi-Task Learning",
)
_DEEPONET = Work(
    "lu2021learning",
    "Lu Lu, Pengzhan Jin, Guofei Pang, Zhongqiang Zhang, George Em Karniadakis",
    "Learning nonlinear operators via DeepONet based on the universal approximation theorem of "
    "operators",
    "Nature Machine Intelligence 3(3)",
    2021,
)
PAPERS = {"[WS]": _WS, "[MDNP]": _MDNP}
ARCHITECTURES = {
    "mno": Work(
        "weihs2025deep",
        "Adrien Weihs, Jingmin Sun, Zecheng Zhang, Hayden Schaeffer",
        "A Deep Learning Framework for Multi-Operator Learning: Architectures and Approximation "
        "Theory",
        "arXiv:2510.25379",
        2025,
    ),
    "separable": _WS,
    "deeponet": _DEEPONET,
    "deeponet-blind": _DEEPONET,
    "mionet": Work(
        "jin2022mionet",
        "Pengzhan Jin, Shuai Meng, Lu Lu",
        "MIONet: Learning multiple-input operators via tensor product",
        "SIAM Journal on Scientific Computing 44(6)",
        2022,
    ),
    "prose": Work(
        "liu2024prose",
        "Yuxuan Liu, Zecheng Zhang, Hayden Schaeffer",
        "PROSE: Predicting multiple operators and symbolic expressions using multimodal "
        "transformers",
        "Neural Networks 180",
        2024,
    ),
    "fno": Work(
        "li2021fourier",
        "Zongyi Li, Nikola Kovachki, Kamyar Azizzadenesheli, Burigede Liu, Kaushik Bhattacharya, "
        "Andrew Stuart, Anima Anandkumar",
        "Fourier neural operator for parametric partial differential equations",
        "International Conference on Learning Representations",
        2021,
    ),
    "gino": Work(
        "li2023geometry",
        "Z. Li, N. Kovachki, C. Choy, B. Li, J. Kossaifi, S. Otta, M. Nabian, M. Stadler, "
        "C. Hundt, K. Azizzadenesheli, A. Anandkumar",
        "Geometry-Informed Neural Operator for Large-Scale 3D PDEs",
        "Advances in Neural Information Processing Systems",
        2023,
    ),
    **dict.fromkeys(("koopman", "sketched-kernel", "deep-vvrkhs"), _MDNP),
    "resnet": Work(
        "he2016deep",
        "Kaiming He, Xiangyu Zhang, Shaoqing Ren, Jian Sun",
        "Deep Residual Learning for Image Recognition",
        "IEEE Conference on Computer Vision and Pattern Recognition",
        2016,
    ),
    "unet": Work(
        "ronneberger2015u",
        "Olaf Ronneberger, Philipp Fischer, Thomas Brox",
        "U-Net: Convolutional Networks for Biomedical Image Segmentation",
        "Medical Image Computing and Computer-Assisted Intervention",
        2015,
    ),
    "transolver": Work(
        "wu2024transolver",
        "Haixu Wu, Huakun Luo, Haowen Wang, Jianmin Wang, Mingsheng Long",
        "Transolver: A Fast Transformer Solver for PDEs on General Geometries",
        "International Conference on Machine Learning",
        2024,
    ),
    "pca-net": Work(
        "bhattacharya2021model",
        "Kaushik Bhattacharya, Bamdad Hosseini, Nikola B. Kovachki, Andrew M. Stuart",
        "Model reduction and neural networks for parametric PDEs",
        "The SMAI Journal of Computational Mathematics 7",
        2021,
    ),
}
SOAP = Work(
    "vyas2024soap",
    "Nikhil Vyas, Depen Morwani, Rosie Zhao, Mujin Kwun, Itai Shapira, David Brandfonbrener, "
    "Lucas Janson, Sham Kakade",
    "SOAP: Improving and Stabilizing Shampoo using Adam",
    "arXiv:2409.11321",
    2024,
)
BETTING = Work(
    "waudbysmith2024estimating",
    "Ian Waudby-Smith, Aaditya Ramdas",
    "Estimating means of bounded random variables by betting",
    "Journal of the Royal Statistical Society Series B 86(1)",
    2024,
)
APEBENCH = Work(
    "koehler2024apebench",
    "Felix Koehler, Simon Niedermayr, Rüdiger Westermann, Nils Thuerey",
    "APEBench: A Benchmark for Autoregressive Neural Emulators of PDEs",
    "Advances in Neural Information Processing Systems",
    2024,
)
