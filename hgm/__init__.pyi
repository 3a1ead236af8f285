from . import plots as plots
from . import symbolic as symbolic
from .checking.check import crosscheck as crosscheck
from .checking.result import Comparison as Comparison
from .checking.result import CrossCheck as CrossCheck
from .counting.estimate import estimate_count as estimate_count
from .counting.exact import count_tables as count_tables
from .counting.exact import plan_count as plan_count
from .counting.result import CountEstimate as CountEstimate
from .distribution import TableDistribution as TableDistribution
from .errors import HGMError as HGMError
from .errors import InputError as InputError
from .errors import TooLargeError as TooLargeError
from .errors import VerificationError as VerificationError
from .files.datasets import load_table as load_table
from .files.datasets import table_names as table_names
from .files.reader import read_table as read_table
from .models.saturated.fitting import Fit as Fit
from .models.saturated.fitting import fit as fit
from .sampling.uniform import uniform_tables as uniform_tables
from .significance.result import ExactTest as ExactTest
from .significance.testing import exact_test as exact_test
from .tables.table import Strata as Strata
from .tables.table import Table as Table
from .tables.tabulate import tabulate as tabulate

__version__: str
